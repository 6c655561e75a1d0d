"""Finds the packages, which setuptools cannot do by itself for folders that install under another name."""

from setuptools import find_packages, setup

FOLDERS = ("analytic", "mcmc_models", "front_ends", "validation", "reports")

inside = find_packages(include=[pattern for folder in FOLDERS for pattern in (folder, f"{folder}.*")])
setup(packages=["conjcheck", *(f"conjcheck.{package}" for package in inside)])
