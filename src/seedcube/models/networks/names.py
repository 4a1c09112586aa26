"""Names that `explain` needs before it knows whether to import torch."""

from seedcube.errors import SeedcubeError, suggest

NETWORK_FILE = "network.safetensors"
# RefineCAM, SESS and FinerCAM wrap other methods, and take other arguments.
METHODS = {
    "gradcam": "GradCAM",
    "gradcam++": "GradCAMPlusPlus",
    "gradcamelementwise": "GradCAMElementWise",
    "hirescam": "HiResCAM",
    "xgradcam": "XGradCAM",
    "layercam": "LayerCAM",
    "eigencam": "EigenCAM",
    "eigengradcam": "EigenGradCAM",
    "kpcacam": "KPCA_CAM",
    "fem": "FEM",
    "fullgrad": "FullGrad",
    "shapleycam": "ShapleyCAM",
    "scorecam": "ScoreCAM",
    "ablationcam": "AblationCAM",
    "randomcam": "RandomCAM",
}


def method_name(method: str) -> str:
    """The library's name for a method, however it is spelled."""
    key = str(method).lower().replace("-", "").replace("_", "").replace("plusplus", "++")
    if key not in METHODS:
        raise SeedcubeError(f"There is no attention method '{method}'. {suggest(key, METHODS)}")
    return METHODS[key]
