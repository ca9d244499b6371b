"""Reads what DuckDB can't without an extension, with libraries that share no code with the sink.

read.py avro FILE...   prints each record, as Python shows it
read.py snappy FILE    prints the content of a snappy-java stream
"""
import struct
import sys

import cramjam
import fastavro

kind, *paths = sys.argv[1:]
for path in paths:
    with open(path, "rb") as file:
        if kind == "avro":
            reader = fastavro.reader(file)
            print(reader.codec)
            for record in reader:
                print(ascii(record))
        else:
            assert file.read(16) == b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1)
            while size := file.read(4):
                sys.stdout.buffer.write(bytes(cramjam.snappy.decompress_raw(file.read(int.from_bytes(size, "big")))))
