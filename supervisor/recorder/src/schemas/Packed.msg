# A value as MessagePack with names. Later releases may add fields to it.
uint8[] msgpack
