"""Works a panel's widgets without a browser."""


def parts(widget):
    """The widget and all inside it, but for what is hidden."""
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from parts(child)


def shown(widget):
    return " ".join(part.value for part in parts(widget) if type(part).__name__ == "HTML")


def control(widget, label):
    """The first whose description or placeholder begins with the label."""
    return next(part for part in parts(widget) if any(name.startswith(label) for name in _names(part)))


def _names(part):
    return getattr(part, "description", ""), getattr(part, "placeholder", "")
