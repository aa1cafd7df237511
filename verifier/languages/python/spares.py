"""Which of a project's other lists of requirements would provide a module that its tests lack."""

import re

from verifier.languages.python.requirements import Declared, name_of

_AFFIXES = re.compile(r"^(python_|py_?|django_)|(_python|_py|_binary)$")
_UNLIKE_THEIR_MODULE = {
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "djangorestframework": "rest_framework",
    "opencv_python": "cv2",
    "pillow": "pil",
    "scikit_learn": "sklearn",
}


def lists_by_module(declared: Declared) -> dict[str, list[str]]:
    """For each module in lower case, the installer's arguments for the shortest list that has it.

    Only what the project declares is offered. A package of the module's name could be anyone's.
    """
    lists = [(declared.one_by_one(arguments), arguments) for arguments in declared.all_lists()]
    return {
        module: arguments
        for requirements, arguments in sorted(lists, key=lambda each: -len(each[0]))
        for requirement in requirements
        for module in _modules_of(name_of(requirement).replace("-", "_"))
    }


def _modules_of(package: str) -> tuple[str, ...]:
    return package, _UNLIKE_THEIR_MODULE.get(package) or _AFFIXES.sub("", package)
