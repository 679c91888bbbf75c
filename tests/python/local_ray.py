"""A real Ray cluster that neither listens beyond loopback nor calls out."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any

import pytest
import ray
import ray._private.node
import ray._private.ray_constants
from ray.cluster_utils import Cluster

_NODE = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "num_cpus": 1}


class LocalRay:
    """A head without a GPU, and a second node with two logical ones."""

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster
        cluster.add_node(**_NODE, no_monitor=True)

    @property
    def address(self) -> str:
        return str(self._cluster.address)

    def second_node(self) -> Any:
        """Starts the second node, unless it is already running."""
        if not self._cluster.worker_nodes:
            self._cluster.add_node(**_NODE, num_gpus=2)
        return next(iter(self._cluster.worker_nodes))

    def kill_second_node(self) -> None:
        self._cluster.remove_node(self.second_node(), allow_graceful=False)


@contextlib.contextmanager
def local_ray() -> Iterator[LocalRay]:
    # The paths of Ray's sockets must be short, which pytest's folders are not.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without this, Ray replaces 127.0.0.1 by the address of the route to 8.8.8.8. The variable
        # applies on Linux too. Only child processes read it, since this one has imported Ray.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
        # Ray's API server queries cloud metadata services, even with no dashboard or statistics.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        # Ray also queries a metadata service about any TPU that it detects.
        patch.setenv("TPU_VISIBLE_CHIPS", "")
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        # Other tests share the machine, and their memory is no reason to kill a worker.
        patch.setenv("RAY_memory_monitor_refresh_ms", "0")
        cluster = Cluster()
        try:
            local = LocalRay(cluster)
            patch.setenv("RAY_ADDRESS", local.address)
            yield local
        finally:
            ray.shutdown()
            cluster.shutdown()  # type: ignore[no-untyped-call]
