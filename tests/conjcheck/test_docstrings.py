"""Every public function and class documents each of its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import conjcheck as cc
from conjcheck.analytic.core.keywords import keywords_of

PUBLIC = {name: getattr(cc, name) for name in cc.__all__ if name != "testing"}
PUBLIC |= {name: getattr(cc.testing, name) for name in cc.testing.__all__}
# Users are handed these, and never make one. So their attributes are documented, in place of their parameters.
RETURNED = {"Result", "Solution", "Target", "Verdict"}


def section(docstring, title):
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", docstring, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""


def names_in(text):
    """The names that open the entries of a section."""
    entries = re.findall(r"^\**(\w+(?:, \w+)*)(?: : .*)?$", text, re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented(name):
    public = PUBLIC[name]
    docstring = inspect.cleandoc(public.__doc__)
    if name in RETURNED:
        assert names_in(section(docstring, "Attributes"))
    elif not (inspect.isclass(public) and issubclass(public, Exception)):
        assert names_in(section(docstring, "Parameters")) == set(inspect.signature(public).parameters)


def test_shared_keywords_are_documented_once_under_check():
    docstring = inspect.cleandoc(cc.check.__doc__)
    documented = names_in(section(docstring, "Parameters")) | names_in(section(docstring, "Other Parameters"))
    assert documented == {*keywords_of(cc.check), "options"}
    for function in (cc.check_prior, cc.compare_model, cc.solve, cc.target):
        assert set(keywords_of(function)) - set(inspect.signature(function).parameters) <= documented


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    examples = section(inspect.cleandoc(PUBLIC[name].__doc__), "Examples")
    test = doctest.DocTestParser().get_doctest(examples, {}, name, None, None)
    assert any(example.want for example in test.examples)
    assert doctest.DocTestRunner().run(test).failed == 0
