"""Maps a model's weights into memory. Usage: safetensors_load.py MODEL"""

import json
import sys

from safetensors.torch import load_file

weights = load_file(f"{sys.argv[1]}/weights.safetensors")
print(json.dumps({name: tensor.flatten().tolist() for name, tensor in weights.items()}))
