"""A lit test format that runs a test's RUN lines once for each optimisation level."""

from typing import Any

from lit.formats import ShTest  # type: ignore

# The value of %once is a prefix: `true COMMAND` does not run COMMAND.
PASSES = (("-O0", ""), ("-O2", "true"))


class EachLevel(ShTest):  # type: ignore[misc]
    def execute(self, test: Any, lit_config: Any) -> Any:
        for level, once in PASSES:
            substitutions = [("%level", level), ("%once", once)]
            result = ShTest(extra_substitutions=substitutions).execute(test, lit_config)
            if result.code.isFailure:
                break
        return result
