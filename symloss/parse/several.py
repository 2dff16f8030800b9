"""The name under which release 0.1.0 pickled a corner of a true box."""

from symloss.model import Parameter


class _Datum(Parameter):
    is_coordinate = True
