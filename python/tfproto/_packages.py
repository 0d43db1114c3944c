"""Makes a generated module give the classes of its protobuf package, each on first use."""

from tfproto._native import message_type, package_members


def bind(namespace: dict[str, object], package: str) -> None:
    def get(name: str) -> object:
        members = package_members(package)
        if name == "__all__":
            return members
        if name not in members:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        return namespace.setdefault(name, message_type(f"{package}.{name}"))

    namespace["__getattr__"] = get
    namespace["__dir__"] = lambda: package_members(package)
