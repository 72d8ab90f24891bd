"""The gRPC contract, from protoc's descriptors. Names count too, since JSON has them."""

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from grpc_tools import protoc


def contract(file, directory):
    compiled = directory / "descriptors"
    assert protoc.main(["protoc", f"-I{file.parent}", f"-o{compiled}", file.name]) == 0
    [described] = FileDescriptorSet.FromString(compiled.read_bytes()).file
    found = dict(_types(described.package, described.message_type, described.enum_type))
    for service in described.service:
        for call in service.method:
            takes = f"{'stream ' * call.client_streaming}{call.input_type}"
            gives = f"{'stream ' * call.server_streaming}{call.output_type}"
            found[f"{described.package}.{service.name}/{call.name}"] = f"{takes} -> {gives}"
    return found


def _types(scope, messages, enums):
    for enum in enums:
        yield from ((f"{scope}.{enum.name}.{one.name}", one.number) for one in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        for field in message.field:
            label = FieldDescriptorProto.Label.Name(field.label)
            kind = field.type_name or FieldDescriptorProto.Type.Name(field.type)
            in_oneof = field.HasField("oneof_index")
            oneof = f" in {message.oneof_decl[field.oneof_index].name}" if in_oneof else ""
            yield f"{name}.{field.name}", f"{label} {kind} = {field.number}{oneof}"
        yield from _types(name, message.nested_type, message.enum_type)
