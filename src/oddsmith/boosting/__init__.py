"""The boosted model: trained by LightGBM, scored and explained by compiled kernels."""
