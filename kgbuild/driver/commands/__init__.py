"""The subcommands of `kgbuild`, one a file."""
