from .age import BrainAge as BrainAge
from .covariance import (
    CovarianceClassifier as CovarianceClassifier,
    CovarianceFeatures as CovarianceFeatures,
    CovarianceRegressor as CovarianceRegressor,
)
from .evaluation import Evaluation as Evaluation, evaluate as evaluate
from .ridge import EvidenceRidge as EvidenceRidge
from .spatial import (
    RandomizedWard as RandomizedWard,
    SpatialClassifier as SpatialClassifier,
    SpatialRegressor as SpatialRegressor,
    StabilitySelection as StabilitySelection,
    grid_adjacency as grid_adjacency,
    patterns as patterns,
    to_image as to_image,
)
from .stack import (
    OpportunisticStack as OpportunisticStack,
    OpportunisticStackClassifier as OpportunisticStackClassifier,
)
from .subjects import Hyperalignment as Hyperalignment, RecentredXdawn as RecentredXdawn, with_people as with_people
