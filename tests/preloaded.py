"""What the tests' fork server imports and prepares, once for all its forks.

It must run no TensorFlow op: a fork after that hangs.
"""

import gc
import re
from importlib import import_module

from opgrid.base.versions import GENERATING_CODE, PACKAGE, environment
from opgrid.generators.converter import tf_import  # noqa: F401
from opgrid.report import rendering
from opgrid.suite.known_bugs import load_rules

for folder in (*GENERATING_CODE, "cli", "networks", "ops", "search"):
    for file in sorted((PACKAGE / folder).rglob("[!_]*.py")):
        # Tests watch how runtimes are imported. PyTorch and JAX have an environment of their own.
        if not re.search("backends|frameworks|torch|jax", str(file.relative_to(PACKAGE))):
            import_module(".".join(["opgrid", *file.relative_to(PACKAGE).with_suffix("").parts]))

# These fill caches: of the source's digests, of the rules' patterns and of compiled templates.
environment((), (*GENERATING_CODE, "ops"))
load_rules()
for template in rendering._environment().list_templates(["html"]):
    rendering._environment().get_template(template)

gc.freeze()  # a collection in a fork would copy every page that it looks at
