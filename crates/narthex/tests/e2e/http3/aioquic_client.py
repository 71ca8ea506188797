"""Connects twice to ADDRESS for HOST, the second time with the first's ticket, and prints what it saw."""

import asyncio
import json
import ssl
import sys

from aioquic.asyncio import QuicConnectionProtocol, connect
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import HandshakeCompleted

ADDRESS, HOST = sys.argv[1:]


class Client(QuicConnectionProtocol):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.http = H3Connection(self._quic)
        self.statuses = asyncio.Queue()
        self.is_resumed = None

    def quic_event_received(self, event):
        if isinstance(event, HandshakeCompleted):
            self.is_resumed = event.session_resumed
        for message in self.http.handle_event(event):
            if isinstance(message, HeadersReceived):
                self.statuses.put_nowait(int(dict(message.headers)[b":status"]))

    async def get(self):
        head = {":method": "GET", ":scheme": "https", ":authority": HOST, ":path": "/"}
        fields = [(name.encode(), value.encode()) for name, value in head.items()]
        self.http.send_headers(
            self._quic.get_next_available_stream_id(), fields, end_stream=True
        )
        self.transmit()
        return await self.statuses.get()


async def visit(tickets):
    configuration = QuicConfiguration(
        alpn_protocols=["h3"],
        server_name=HOST,
        verify_mode=ssl.CERT_NONE,
        session_ticket=tickets[-1] if tickets else None,
    )
    options = {"create_protocol": Client, "session_ticket_handler": tickets.append}
    async with connect(ADDRESS, 443, configuration=configuration, **options) as client:
        statuses = [await client.get()]
        client.request_key_update()
        client.change_connection_id()
        statuses.append(await client.get())
        early = any(ticket.max_early_data_size for ticket in tickets)
        return {
            "statuses": statuses,
            "is_resumed": client.is_resumed,
            "allows_early_data": early,
        }


async def main():
    tickets = []
    print(json.dumps([await visit(tickets), await visit(tickets)]))


asyncio.run(asyncio.wait_for(main(), 30))
