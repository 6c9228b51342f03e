"""Ways to see a model and what a conversion did to it: --info, --diff, --dump_passes and --report."""
