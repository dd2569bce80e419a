"""Call every operation of three real OpenAPI documents on a loopback mock, and validate each request.

python checks/openapi_calls.py FOLDER_OF_DOCUMENTS

Each operation is called twice: with what it requires, and with its optional parameters and fields too.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.api.validity import DOCUMENTS, trial_of

#: Where the document or the validator is at fault, with a part of the complaint.
EXCEPTIONS = {
    # The validator does not turn the text of a multipart field into a number or a boolean.
    "createAttachmentForObject": "is not of type 'boolean'",
    "createUpload": "is not of type",
    # The optional parameter has `enum: []`, which no value fits.
    "get_guild_join_requests": "is not one of []",
    # The validator cannot read a multipart field whose `type` is a list.
    "create_guild_sticker": "the validator crashed",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    unexpected = 0
    for document in DOCUMENTS:
        with (
            tempfile.TemporaryDirectory() as state,
            trial_of(folder / document, state=f"sqlite:///{state}/state.db") as trial,
        ):
            valid = 0
            for name in trial.operations:
                problem = trial.problem(name, share=0) or trial.problem(name, share=0.8)
                if problem is None:
                    valid += 1
                    continue
                is_known = name in EXCEPTIONS and EXCEPTIONS[name] in problem
                unexpected += not is_known
                print(f"  {'known' if is_known else 'FAILED'} {name}: {problem[:400]}")
            print(f"{document}: {valid} of {len(trial.operations)} operations are valid", flush=True)
    if unexpected:
        sys.exit(f"{unexpected} operations failed.")


if __name__ == "__main__":
    main()
