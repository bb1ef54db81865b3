"""What pipeline code imports. The names and signatures are those of Foundry's `transforms.api`."""

from labkit.transforms import expectations
from labkit.transforms.definition import (
    BooleanParam,
    Check,
    FloatParam,
    Input,
    IntegerParam,
    Output,
    StringParam,
    Transform,
    TransformKeyError,
    TransformTypeError,
    incremental,
    transform,
    transform_pandas,
    transform_polars,
)

__all__ = [
    "BooleanParam",
    "Check",
    "FloatParam",
    "Input",
    "IntegerParam",
    "Output",
    "StringParam",
    "Transform",
    "TransformKeyError",
    "TransformTypeError",
    "expectations",
    "incremental",
    "transform",
    "transform_pandas",
    "transform_polars",
]
