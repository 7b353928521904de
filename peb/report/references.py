"""The papers behind the methods, each under the words that cite it."""

REFERENCES = {
    "Belardinelli et al., 2012": (
        "Belardinelli P, Ortiz E, Barnes G, Noppeney U, Preissl H (2012). Source reconstruction accuracy of MEG and "
        "EEG Bayesian inversion approaches. PLoS ONE 7, e51985."
    ),
    "Fischl et al., 1999": (
        "Fischl B, Sereno MI, Tootell RBH, Dale AM (1999). High-resolution intersubject averaging and a coordinate "
        "system for the cortical surface. Human Brain Mapping 8, 272-284."
    ),
    "Friston et al., 2006": (
        "Friston K, Henson R, Phillips C, Mattout J (2006). Bayesian estimation of evoked and induced responses. Human "
        "Brain Mapping 27, 722-735."
    ),
    "Friston et al., 2007": (
        "Friston K, Mattout J, Trujillo-Barreto N, Ashburner J, Penny W (2007). Variational free energy and the "
        "Laplace approximation. NeuroImage 34, 220-234."
    ),
    "Friston et al., 2008": (
        "Friston K, Harrison L, Daunizeau J, et al. (2008). Multiple sparse priors for the M/EEG inverse problem. "
        "NeuroImage 39, 1104-1120."
    ),
    "Gramfort et al., 2013": (
        "Gramfort A, Luessi M, Larson E, et al. (2013). MEG and EEG data analysis with MNE-Python. Frontiers in "
        "Neuroscience 7, 267."
    ),
    "Hämäläinen and Ilmoniemi, 1994": (
        "Hämäläinen MS, Ilmoniemi RJ (1994). Interpreting magnetic fields of the brain: minimum norm estimates. "
        "Medical & Biological Engineering & Computing 32, 35-42."
    ),
    "Henson et al., 2009": (
        "Henson RN, Mouchlianitis E, Friston KJ (2009). MEG and EEG data fusion: simultaneous localisation of "
        "face-evoked responses. NeuroImage 47, 581-589."
    ),
    "Henson et al., 2010": (
        "Henson RN, Flandin G, Friston KJ, Mattout J (2010). A parametric empirical Bayesian framework for "
        "fMRI-constrained MEG/EEG source reconstruction. Human Brain Mapping 31, 1512-1531."
    ),
    "Litvak and Friston, 2008": (
        "Litvak V, Friston K (2008). Electromagnetic source reconstruction for group studies. NeuroImage 42, 1490-1498."
    ),
    "López et al., 2012": (
        "López JD, Penny WD, Espinosa JJ, Barnes GR (2012). A general Bayesian treatment for MEG source reconstruction "
        "incorporating lead field uncertainty. NeuroImage 60, 1194-1204."
    ),
    "Phillips et al., 2005": (
        "Phillips C, Mattout J, Rugg MD, Maquet P, Friston KJ (2005). An empirical Bayesian solution to the source "
        "reconstruction problem in EEG. NeuroImage 24, 997-1011."
    ),
}


def references_in(text: str) -> list[str]:
    """Those that `text` cites, in alphabetical order."""
    return [reference for citation, reference in REFERENCES.items() if citation in text]
