"""scikit-learn estimators for features of any origin. Nothing here knows of MNE."""
