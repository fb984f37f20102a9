"""The few fields of azd's service target messages that azeval uses. Both versions of the protocol number them alike."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, struct_pb2

Message = dict[str, Any]

ENDPOINT_ARTIFACT = 5
REMOTE_LOCATION = 2
_LOCAL_ORIGIN = 1

# Message -> field number -> "TYPE name". A map is written as a list of pairs, which is how it is sent.
_MESSAGES = {
    "Envelope": {
        1: "string request_id",
        2: "Registration register",
        3: "Empty registered",
        6: "Request initialize",
        7: "Empty initialized",
        10: "Target get_target",
        11: "TargetResult target",
        12: "Request deploy",
        13: "DeployResult deployed",
        14: "Progress progress",
        15: "Request package",
        16: "EmptyResult packaged",
        17: "Request publish",
        18: "EmptyResult published",
        19: "Request get_endpoints",
        20: "Empty endpoints",
        21: "Request preview",
        22: "PreviewResult previewed",
        99: "Error error",
    },
    "Empty": {},
    "EmptyResult": {1: "Empty result"},
    "Registration": {1: "string host", 2: "bool supports_preview"},
    "Request": {1: "Service service"},
    "Service": {1: "string name"},
    "Target": {1: "string subscription_id"},
    "TargetResult": {1: "Target result"},
    "DeployResult": {1: "Deployment result"},
    "Deployment": {1: "repeated Artifact artifacts"},
    "Artifact": {1: "int32 kind", 2: "string location", 3: "int32 location_kind", 4: "repeated Pair metadata"},
    "Pair": {1: "string key", 2: "string value"},
    "PreviewResult": {1: "Preview result"},
    "Preview": {1: "string text", 2: ".google.protobuf.Struct data"},
    "Progress": {1: "string request_id", 2: "string text"},
    "Error": {2: "string message", 4: "int32 origin", 5: "string suggestion"},
}


def _envelope_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    scalars = {"string": kinds.TYPE_STRING, "bool": kinds.TYPE_BOOL, "int32": kinds.TYPE_INT32}
    file = descriptor_pb2.FileDescriptorProto(
        name="azeval/azd.proto", package="azeval", syntax="proto3", dependency=[struct_pb2.DESCRIPTOR.name]
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label, type=scalars.get(kind, kinds.TYPE_MESSAGE))
            if kind not in scalars:
                field.type_name = kind
    described = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(described.message_types_by_name["Envelope"])


_Envelope = _envelope_class()


def error_message(message: str, suggestion: str) -> Message:
    return {"error": {"message": message, "suggestion": suggestion, "origin": _LOCAL_ORIGIN}}


def encode(message: Message) -> bytes:
    encoded: bytes = json_format.ParseDict(message, _Envelope()).SerializeToString()
    return encoded


def decode(data: bytes) -> Message:
    """Fields that are empty text, or that the table lacks, are left out."""
    return json_format.MessageToDict(_Envelope.FromString(data), preserving_proto_field_name=True)
