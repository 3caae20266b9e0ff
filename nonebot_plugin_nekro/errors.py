"""The error family, grouped by who can put the fault right.

NekroError
├── SettingError            the operator: a setting is wrong
├── StartError              the operator: the data folder or the database cannot be used
│   └── DatabaseAway        nobody: its server may yet come up
├── SandboxError            the operator: the jail itself is broken, not the script
├── PluginError             a plugin's author
├── ModelError              the provider gave no usable answer
│   ├── ModelNotConfigured
│   ├── ModelRefused        it objects to the request's content or length
│   └── OverBudget
└── MethodError             the model: the message is raised inside its script
    ├── Denied              the grant does not cover the call
    ├── Refused             people read it too, so it comes in both languages
    ├── TooLarge
    ├── DownloadError
    ├── SendFailed          certainly not delivered
    └── SendUnknown         perhaps delivered, so never sent again
"""

from .text import Phrase


class NekroError(Exception):
    """The root. Messages name the value at fault and the fix."""


class SettingError(NekroError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"NEKRO_{name.upper()} {problem}")
        self.name = name


class StartError(NekroError):
    pass


class DatabaseAway(StartError):
    pass


class SandboxError(NekroError):
    pass


class PluginError(NekroError):
    pass


class ModelError(NekroError):
    pass


class ModelNotConfigured(ModelError):
    pass


class ModelRefused(ModelError):
    def __init__(self, message: str, *, explained: bool) -> None:
        super().__init__(message)
        self.explained = explained
        """False for a bare "bad request", which may as well be the provider's own fault."""


class OverBudget(ModelError):
    pass


class MethodError(NekroError):
    """Raise this from a plugin method to tell the model what to do differently."""


class Denied(MethodError):
    pass


class Refused(MethodError):
    def __init__(self, en: str, zh: str) -> None:
        super().__init__(en)
        self.phrase = Phrase(en, zh)


class TooLarge(MethodError):
    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{what} is larger than the limit of {limit / 2**20:.3g} MB.")
        self.limit = limit


class DownloadError(MethodError):
    pass


class SendFailed(MethodError):
    pass


class SendUnknown(MethodError):
    pass
