"""The typed config: every setting, its default and its help text."""

from ltr.config.data import DataConfig
from ltr.config.loading import dump_config, load_config
from ltr.config.losses import LossConfig, SupConConfig
from ltr.config.model import ModelConfig
from ltr.config.sections import Config, SamplingConfig, TrainConfig
