"""Support vector machines, by scikit-learn's solver on a kernel matrix that is worked out beforehand."""
