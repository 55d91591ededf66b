"""Fit a model to your own data, check it, and keep it."""

from stablesysid.analysis.certification import Certification
from stablesysid.analysis.certifying import certify
from stablesysid.analysis.fitting import fit
from stablesysid.analysis.model import Model, load_model
from stablesysid.analysis.model_fit import ModelFit

__all__ = ["Certification", "Model", "ModelFit", "certify", "fit", "load_model"]
