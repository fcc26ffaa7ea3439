# Run this from the repository's root.
env: examples/godot
godot: {no_graphics: true}
export_to: examples/godot/brains
run: {id: salvage}
algo: auto
steps: 1_000_000
