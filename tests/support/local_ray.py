"""A Ray cluster of two workers that talks to nothing but loopback."""

import contextlib
import os
import secrets
import tempfile
from unittest import mock

# Ray reads these when it is imported, and its processes inherit them.
SETTINGS = {
    # Otherwise Ray finds its address by a route to a public DNS server, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise Ray makes one, and leaves it in the home folder.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
os.environ.update(SETTINGS)

import ray  # noqa: E402


@contextlib.contextmanager
def local_ray():
    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "import this module before ray"
    # Even with the dashboard and usage reports off, Ray starts an API server that asks the clouds'
    # metadata addresses where it runs. No setting stops that.
    no_api_server = mock.patch.object(ray._private.node.Node, "start_api_server")
    # On a machine with a TPU, Ray would ask a metadata address about it.
    no_accelerators = mock.patch.object(
        ray._private.accelerators, "get_all_accelerator_resource_names", return_value=set()
    )
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        try:
            with no_api_server, no_accelerators:
                ray.init(
                    address="local",
                    num_cpus=2,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level="error",
                    object_store_memory=2**30,
                    _node_ip_address="127.0.0.1",
                    _temp_dir=folder,
                )
            yield
        finally:
            ray.shutdown()
