"""Every command of `palpa`."""

from edge.entry import new_app
from host_tools.cli import bench, demo, fusion, model, simulate, study, texture

app = new_app(
    "Tactile polyp classification with calibrated confidence, and GLCM texture analysis.\n\n"
    "Start with: palpa demo"
)
for commands in (demo, simulate, model, study, bench):
    app.add_typer(commands.app)

_texture = new_app("GLCM features of lesions and frames, and classifiers built on them.")
for commands in (texture, fusion):
    _texture.add_typer(commands.app)
app.add_typer(_texture, name="texture")
