from hypothesis import settings

# Seeded, and with no deadline: the first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
