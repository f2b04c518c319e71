"""Code campaign excerpts over HTTP, and compare the labels with keyword rules.

With BASE_URL and MODEL set, it uses that OpenAI-compatible server. Otherwise it starts a stand-in
on loopback, which is no model at all: it answers "none" to everything.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
from audited_column import SEED, folders

import goldcheck


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        units = json.loads(request["messages"][-1]["content"])
        content = json.dumps({"labels": [{"id": unit["id"], "topic": "none"} for unit in units]})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    def log_message(self, *_):
        pass


def start_stand_in():
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


out, data = folders("campaign")
topics = [*pd.read_csv(data / "keywords.csv")["topic"].unique(), "none"]
(out / "study.toml").write_text(
    f"""
name = "campaign"
seed = {SEED}

[corpus]
path = '{data / "excerpts.csv"}'
text = "text"
id = "id"

[gold]
path = '{data / "excerpts.csv"}'
columns = {{ topic = "gold" }}
sample = "random"
test_share = 1
labelled_by = "a model, in one draft that no person has reviewed"

[codebook]
unit = "one sentence from a campaign release"

[codebook.variables.topic]
question = "What is the main policy topic?"
residual = "none"
categories = {json.dumps(topics)}

[model]
provider = "openai"
name = "{os.environ.get("MODEL", "stand-in that always answers none")}"
base_url = "{os.environ.get("BASE_URL") or start_stand_in()}"
concurrency = 4

[baseline]
variable = "topic"
keywords = '{data / "keywords.csv"}'
""",
    encoding="utf-8",
)
comparison = goldcheck.run(out / "study.toml").comparison["topic"]
print(comparison)
