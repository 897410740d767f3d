"""Prints a server's pairs as JSON Lines: read_pairs.py http://HOST:6334 eng_Latn hin_Deva"""

import json
import os
import sys
from urllib.parse import urlsplit

from qdrant_client import QdrantClient, models

store, source, target = urlsplit(sys.argv[1]), *sys.argv[2:]
client = QdrantClient(
    host=store.hostname,
    grpc_port=store.port or 6334,
    prefer_grpc=True,
    https=store.scheme == "https",
    api_key=os.environ.get("QDRANT_API_KEY"),
    check_compatibility=False,
)
wanted = models.Filter(
    must=[
        models.FieldCondition(key="src_lang", match=models.MatchValue(value=source)),
        models.FieldCondition(key="tgt_lang", match=models.MatchValue(value=target)),
        # The store holds doubtful pairs too.
        models.FieldCondition(key="score", range=models.Range(gte=0.5)),
    ]
)
collection, offset = f"{store.path.strip('/') or 'sangam'}_pairs", None
while True:
    points, offset = client.scroll(collection, wanted, limit=1000, offset=offset)
    for point in points:
        print(json.dumps(point.payload, ensure_ascii=False))
    if offset is None:
        break
