"""The tree models as users see them: their parameters, and how their stages fit together.

Stages are imported where they are used, so that listing the models does not load numba.
"""
