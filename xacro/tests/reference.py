"""Prints what ROS's own xacro makes of a file: reference.py FILE PACKAGES ARGUMENTS, the last two as JSON."""

import importlib
import json
import sys

xacro = importlib.import_module("xacro")
file, packages, arguments = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
# It would ask an installed ROS for a package's folder.
vars(importlib.import_module("xacro.substitution_args"))["_eval_find"] = packages.__getitem__
print(xacro.process_file(file, mappings=arguments).toxml())
