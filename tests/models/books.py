"""Models from textbooks, on the public tables of the shared data.

The models are those of McElreath, Statistical Rethinking; Johnson, Ott and Dogucu, Bayes Rules!; Lee and Wagenmakers,
Bayesian Cognitive Modeling; and Gelman and Hill.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.interpolate import BSpline

from tests.models.published import SHARED

MODELS: dict[str, tuple[str, Callable[[pd.DataFrame], None]]] = {}
ORDERED = pm.distributions.transforms.ordered


def on(table: str) -> Callable:
    def register(write: Callable) -> Callable:
        MODELS[write.__name__.replace("_", "-")] = table, write
        return write

    return register


def build(name: str, folder: Path = SHARED) -> pm.Model:
    table, write = MODELS[name]
    with pm.Model() as model:
        write(pd.read_csv(folder / f"{table}.csv"))
    return model


def standard(column):
    return ((column - column.mean()) / column.std()).to_numpy()


def varying(name: str, column, rate: float = 1.0):
    """Non-centred effects, one for each row."""
    codes, levels = pd.factorize(column)
    return (pm.Exponential(f"{name}_sd", rate) * pm.Normal(name, shape=len(levels)))[codes]


def correlated(name: str, size: int, count: int):
    chol, _, _ = pm.LKJCholeskyCov(f"{name}_chol", n=size, eta=2, sd_dist=pm.Exponential.dist(1))
    return (chol @ pm.Normal(name, shape=(size, count))).T


@on("books/admissions")
def admissions(d):
    gender, dept = pm.Normal("gender", 0, 1.5, shape=2), pm.Normal("dept", 0, 1.5, shape=6)
    eta = gender[pd.factorize(d.gender)[0]] + dept[pd.factorize(d.dept)[0]]
    pm.Binomial("y", d.applications.to_numpy(), logit_p=eta, observed=d.admit)


@on("books/afternoon_heat")
def afternoon_heat(d):
    x = np.column_stack([d.location == "Uluru", *map(standard, (d.windspeed9am, d.humidity9am, d.temp9am))])
    mean = pm.Normal("a", 25, 5) + x @ pm.Normal("b", 0, 10, shape=4)
    pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.Exponential("sigma", 0.2), observed=d.temp3pm)


@on("books/balloons")
def balloons(d):
    trial = np.repeat(np.arange(len(d)), d.pumps + (d.cash > 0))
    chance = np.concatenate([np.arange(1, count + 1) for count in d.pumps + (d.cash > 0)])
    wanted = -pm.Uniform("gamma", 0, 10) / np.log(0.85)
    stopped = chance > d.pumps.to_numpy()[trial]
    pm.Bernoulli("y", logit_p=pm.Uniform("beta", 0, 10) * (chance - wanted), observed=stopped)


@on("books/bikes")
def bikes(d):
    mean = pm.Normal("a", 5000, 1000) + pm.Normal("b", 100, 40) * (d.temp_feel - d.temp_feel.mean()).to_numpy()
    pm.Normal("y", mean, pm.Exponential("sigma", 0.0008), observed=d.rides)


@on("books/blood_flow")
def blood_flow(d):
    means, time = pm.Normal("means", 35, 30, shape=2), np.arange(0, len(d), 4)
    level = pt.switch(time < pm.DiscreteUniform("change", 600, 850), means[0], means[1])
    pm.Normal("y", level, pm.HalfNormal("sigma", 20), observed=d.signal[::4])


@on("books/blossoms")
def blossoms(d):
    knots = np.pad(np.quantile(d.year, np.linspace(0, 1, 15)), 3, mode="edge")
    basis = BSpline.design_matrix(d.year.to_numpy(float), knots, 3).toarray()
    mean = pm.Normal("a", 100, 10) + basis @ pm.Normal("w", 0, 10, shape=basis.shape[1])
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=d.doy)


@on("books/boxes")
def boxes(d):
    first = d.majority_first.to_numpy()
    rules = np.array([d.choice == 2, d.choice == 3, d.choice == 1, np.full(len(d), 1 / 3), d.choice == 3 - first])
    pm.Potential("y", pt.log(pm.Dirichlet("p", np.full(5, 4.0)) @ rules.astype(float)))


@on("books/chimpanzees")
def chimpanzees(d):
    treatment = pm.Normal("treatment", 0, 0.5, shape=4)[(d.prosoc_left + 2 * d.condition).to_numpy()]
    eta = pm.Normal("a", 0, 1.5) + varying("actor", d.actor) + varying("block", d.block) + treatment
    pm.Bernoulli("y", logit_p=eta, observed=d.pulled_left)


@on("books/chimpanzees")
def chimpanzees_correlated(d):
    treatment = (d.prosoc_left + 2 * d.condition).to_numpy()
    actor, block = correlated("actor", 4, 7), correlated("block", 4, 6)
    effects = actor[d.actor.to_numpy() - 1, treatment] + block[d.block.to_numpy() - 1, treatment]
    pm.Bernoulli("y", logit_p=pm.Normal("g", shape=4)[treatment] + effects, observed=d.pulled_left)


@on("books/climbers")
def climbers(d):
    x = np.column_stack([standard(d.age), d.oxygen_used])
    eta = pm.Normal("a", 0, 2.5) + x @ pm.Normal("b", 0, 5, shape=2) + varying("expedition", d.expedition_id)
    pm.Bernoulli("y", logit_p=eta, observed=d.success)


@on("books/divorce")
def divorce(d):
    x = np.column_stack([standard(d.age), standard(d.marriage)])
    mean = pm.Normal("a", 0, 0.2) + x @ pm.Normal("b", 0, 0.5, shape=2)
    true = pm.Normal("true", mean, pm.Exponential("sigma", 1))
    pm.Normal("y", true, d.divorce_se / d.divorce.std(), observed=standard(d.divorce))


@on("books/durations")
def durations(d):
    subject, levels = pd.factorize(d.subject)
    a = pm.Normal("a", pm.Normal("a_mean", 0, 5), pm.HalfNormal("a_sd", 2), shape=len(levels))
    b = pm.Normal("b", pm.Normal("b_mean", 0, 5), pm.HalfNormal("b_sd", 2), shape=len(levels))
    pm.Binomial("y", d.trials.to_numpy(), logit_p=a[subject] + b[subject] * standard(d.ms), observed=d.longer)


@on("books/equality")
def equality(d):
    x = np.column_stack([standard(d.percent_urban), d.historical == "gop", d.historical == "swing"])
    mean = pt.exp(pm.Normal("a", 2, 0.5) + x @ pm.Normal("b", 0, 2.5, shape=3))
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("alpha", 1), observed=d.laws)


@on("books/heights")
def heights(d):
    weight = standard(d.weight)
    mean = pm.Normal("a", 178, 20) + pm.LogNormal("b1", 0, 1) * weight + pm.Normal("b2", 0, 1) * weight**2
    pm.Normal("y", mean, pm.Uniform("sigma", 0, 50), observed=d.height)


@on("books/induction")
def induction(d):
    gap = pm.Normal("d", pm.Normal("d_mean", 0, 5), pm.HalfNormal("d_sd", 2), shape=len(d))
    bias = pm.Normal("c", pm.Normal("c_mean", 0, 5), pm.HalfNormal("c_sd", 2), shape=len(d))
    pm.Binomial("hits", (d.hits + d.misses).to_numpy(), pm.math.invprobit(gap / 2 - bias), observed=d.hits)
    noise = (d.false_alarms + d.rejections).to_numpy()
    pm.Binomial("alarms", noise, pm.math.invprobit(-gap / 2 - bias), observed=d.false_alarms)


@on("books/islands")
def islands(d):
    squares = d.filter(like="to_").to_numpy() ** 2
    cov = pm.Exponential("etasq", 2) * pt.exp(-pm.Exponential("rhosq", 0.5) * squares) + 0.01 * np.eye(len(d))
    tools = pm.Exponential("a", 1) * d.population.to_numpy() ** pm.Exponential("b", 1) / pm.Exponential("g", 1)
    pm.Poisson("y", tools * pt.exp(pm.MvNormal("k", np.zeros(len(d)), cov)), observed=d.total_tools)


@on("books/mastectomy")
def mastectomy(d):
    starts = np.arange(0, d.time.max(), 15)
    exposure = np.clip(d.time.to_numpy()[:, None] - starts, 0, 15)
    died = (exposure > 0) & (d.time.to_numpy()[:, None] <= starts + 15) & (d.event.to_numpy()[:, None] == 1)
    row, period = np.nonzero(exposure)
    hazard = pm.Gamma("base", 1, 100, shape=starts.size)[period]
    risk = pt.exp(pm.Normal("b", 0, 2) * d.metastasized.to_numpy()[row])
    pm.Poisson("y", exposure[row, period] * hazard * risk, observed=died[row, period])


@on("books/milk")
def milk(d):
    seen = np.ma.masked_invalid(standard(d.neocortex))
    brain = pm.Normal("brain", pm.Normal("nu", 0, 0.5), pm.Exponential("spread", 1), observed=seen)
    b = pm.Normal("b", 0, 0.5, shape=2)
    mean = pm.Normal("a", 0, 0.5) + b[0] * brain + b[1] * standard(np.log(d.mass))
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=standard(d.kcal))


@on("books/perth_rain")
def perth_rain(d):
    x = np.column_stack([standard(d.humidity9am), standard(d.humidity3pm), d.raintoday == "Yes"])
    eta = pm.Normal("a", -1.4, 0.7) + x @ pm.Normal("b", 0, 2.5, shape=3)
    pm.Bernoulli("y", logit_p=eta, observed=d.raintomorrow == "Yes")


@on("books/radon")
def radon(d):
    county, floor = d.county_idx.to_numpy() - 1, d.floor_measure.to_numpy()
    b = pm.Normal("mean", 0, 5, shape=2) + correlated("county", 2, county.max() + 1)
    pm.Normal("y", b[county, 0] + b[county, 1] * floor, pm.Exponential("sigma", 1), observed=d.log_radon)


@on("books/ruggedness")
def ruggedness(d):
    a, b, africa = pm.Normal("a", 1, 0.1, shape=2), pm.Normal("b", 0, 0.3, shape=2), d.africa.to_numpy()
    mean = a[africa] + b[africa] * (d.rugged / d.rugged.max() - 0.215).to_numpy()
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=np.log(d.gdp) / np.log(d.gdp).mean())


@on("books/runners")
def runners(d):
    mean = pm.Normal("a", 100, 10) + pm.Normal("b", 2.5, 1) * (d.age - 55).to_numpy() + varying("runner", d.runner, 0.1)
    pm.Normal("y", mean, pm.Exponential("sigma", 0.1), observed=d.net)


@on("books/tadpoles")
def tadpoles(d):
    tank = pm.Normal("tank", pm.Normal("a", 0, 1.5), pm.Exponential("sigma", 1), shape=len(d))
    pm.Binomial("y", d.density.to_numpy(), logit_p=tank, observed=d.surv)


def _ratings(d):
    """The cutpoints, and the effects of a story's features."""
    x = np.column_stack([d.action, d.intention, d.contact, d.action * d.intention, d.contact * d.intention])
    return pm.Normal("cuts", np.linspace(-2, 2, 6), 1.5, transform=ORDERED), x @ pm.Normal("b", 0, 0.5, shape=5)


@on("books/trolley")
def trolley(d):
    counts = pd.crosstab([d.action, d.intention, d.contact], d.response)
    cuts, eta = _ratings(counts.index.to_frame())
    pm.OrderedMultinomial("y", eta=eta, cutpoints=cuts, n=counts.to_numpy().sum(1), observed=counts, compute_p=False)


@on("books/trolley")
def trolley_by_person(d):
    """Of the first 30 people, to keep a long NUTS run short."""
    d = d[d.id.isin(d.id.unique()[:30])]
    cuts, eta = _ratings(d)
    pm.OrderedLogistic("y", eta=eta + varying("person", d.id), cutpoints=cuts, observed=d.response - 1, compute_p=False)


@on("cbpp")
def cbpp(d):
    eta = pm.Normal("period", 0, 2.5, shape=4)[d.period.to_numpy() - 1] + varying("herd", d.herd)
    pm.Binomial("y", d["size"].to_numpy(), logit_p=eta, observed=d.incidence)


@on("wells")
def wells(d):
    x = np.column_stack([*map(standard, (np.log(d.arsenic), d.distance, d.education)), d.association == "yes"])
    x = np.column_stack([x, x[:, 0] * x[:, 1], x[:, 0] * x[:, 2], x[:, 1] * x[:, 2], x[:, 1] ** 2])
    pm.Bernoulli("y", logit_p=pm.Normal("a", 0, 2.5) + x @ pm.Normal("b", 0, 2.5, shape=8), observed=d.switch == "yes")
