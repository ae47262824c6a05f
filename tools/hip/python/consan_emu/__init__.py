"""Makes a CPU build of torch answer as a ROCm one, under `consan-emu --`. docs/pytorch.md is its manual."""
