"""The exceptions and the warning. Their messages name a setting as its flag: `--plate-from` is `plate_from`."""


class Error(Exception):
    """Anything that cytofusion refuses or fails to do."""


class UsageError(Error, ValueError):
    """A setting or a query must change."""


class InputError(Error):
    """A file, a data frame or the machine is at fault."""


class WaitingError(Error):
    """Nothing is wrong, but the files have not arrived whole yet."""


class CytofusionWarning(UserWarning):
    """Something that you should know, such as a plate that failed while the others went on."""
