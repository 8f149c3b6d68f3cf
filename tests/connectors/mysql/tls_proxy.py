"""tls_proxy.py PORT TLS_FILES offers TLS for a MySQL that has none. It prints its port, and ends with its input."""

import asyncio
import ssl
import sys

CLIENT_SSL = 0x08  # In the second byte of the capabilities.


async def packet(reader):
    header = await reader.readexactly(4)
    return bytearray(header + await reader.readexactly(int.from_bytes(header[:3], "little")))


async def copy(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
    writer.close()


async def serve(from_client, to_client):
    # No byte of the TLS handshake may be taken for a packet's.
    to_client.transport.pause_reading()
    from_server, to_server = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    greeting = await packet(from_server)
    greeting[greeting.index(0, 5) + 15] |= CLIENT_SSL
    to_client.write(greeting)
    with to_client.get_extra_info("socket").dup() as plain:
        request = b""
        while len(request) < 36:
            request += await asyncio.get_running_loop().sock_recv(plain, 36 - len(request))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{sys.argv[2]}/server.crt", f"{sys.argv[2]}/server.key")
    await to_client.start_tls(context)

    # The server has seen one packet fewer until the login ends.
    response = await packet(from_client)
    response[5] &= ~CLIENT_SSL
    while True:
        response[3] -= 1
        to_server.write(response)
        reply = await packet(from_server)
        reply[3] += 1
        to_client.write(reply)
        if reply[4] in (0x00, 0xFF):
            break
        response = await packet(from_client)
    await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client), return_exceptions=True)


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
