from .comparison import Comparison as Comparison
from .inversion import Inversion as Inversion, read_inversion as read_inversion
from .power import Power as Power
from .validation import Validation as Validation
