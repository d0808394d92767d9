"""The built-in models. They use only the public names of `qmodels`, as any plugin does."""
