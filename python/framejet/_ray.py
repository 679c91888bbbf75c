"""Joins the user's Ray cluster, or starts one that keeps to this machine."""

import os
from unittest import mock

import ray
from ray._private import node, ray_constants, services

from framejet.errors import ConfigError


def connect() -> None:
    if ray.is_initialized():
        return
    # Ray's own rule: $RAY_ADDRESS, or else the cluster that `ray start` left on this machine.
    if services.get_ray_address_from_environment(None, None) in (None, "local"):  # type: ignore[arg-type]
        _start_on_loopback()
    else:
        ray.init()


def _start_on_loopback() -> None:
    """Ray has no public option for these two changes, so it is patched while it starts."""
    if not hasattr(node.Node, "start_api_server") or not hasattr(
        ray_constants, "ENABLE_RAY_CLUSTER"
    ):
        raise ConfigError(
            f"there is no cluster, and Ray {ray.__version__} cannot be kept to this machine: "
            "call ray.init() first, or set RAY_ADDRESS"
        )
    # Despite its name, the first keeps Ray's other processes on loopback on Linux too.
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # This server asks three clouds' metadata addresses as it starts, even with the dashboard
        # and the usage statistics turned off.
        mock.patch.object(node.Node, "start_api_server"),
    ):
        # Ray would ask Google's metadata address about any device that it takes for a TPU.
        ray.init(address="local", include_dashboard=False, resources={"TPU": 0})
