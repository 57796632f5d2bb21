"""A small agent that speaks the Agent Client Protocol, and does what the Python in $SCRIPT says.

The script runs for each prompt, with this module's names in scope. $AT_START runs before it has read anything.
"""

import itertools
import json
import os
import subprocess
import sys
import time  # noqa: F401
import urllib.error
import urllib.request

heard, ids = [], itertools.count(1)
server = bridge = None
turn = 0
loads_sessions = False


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    heard.append(json.loads(sys.stdin.readline()))
    return heard[-1]


def request(method, **params):
    send(id=f"own-{next(ids)}", method=method, params={"sessionId": "one", **params})
    return receive()


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "one", "update": {"sessionUpdate": kind, **fields}})


def say(*chunks):
    for chunk in chunks:
        update("agent_message_chunk", content={"type": "text", "text": chunk})


def begin(kind, *paths, **given):
    call = {"toolCallId": f"call-{next(ids)}", "title": "A call", "kind": kind, "rawInput": given}
    update("tool_call", **call, status="pending", locations=[{"path": path} for path in paths])
    return call["toolCallId"]


def end(call, result="", status="completed"):
    content = [{"type": "content", "content": {"type": "text", "text": result}}]
    update("tool_call_update", toolCallId=call, status=status, content=content)


def permit(call):
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
    answer = request("session/request_permission", toolCall={"toolCallId": call}, options=options)
    return answer["result"]["outcome"]["optionId"]


def shell(command):
    call = begin("execute", command=command)
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    end(call, printed := done.stdout.decode(errors="replace"), "failed" if done.returncode else "completed")
    return printed


def post(url, body, **headers):
    """The status and the body."""
    asked = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json", **headers})
    try:
        with urllib.request.urlopen(asked) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def think():
    body = {"model": os.environ["MODEL"], "messages": [{"role": "user", "content": "Go on."}]}
    return post(f"{os.environ['MODEL_URL']}/chat/completions", body, authorization=f"Bearer {os.environ['MODEL_KEY']}")


def mcp(method, **params):
    message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
    if bridge:
        print(json.dumps(message), file=bridge.stdin, flush=True)
        return json.loads(bridge.stdout.readline())
    return json.loads(post(server["url"], message, **{each["name"]: each["value"] for each in server["headers"]})[1])


def tool(name, **arguments):
    return mcp("tools/call", name=name, arguments=arguments)["result"]["content"][0]["text"]


def finish(summary="Done.", outcome="success"):
    return tool("finish", outcome=outcome, summary=summary if isinstance(summary, str) else json.dumps(summary))


exec(os.environ.get("AT_START", ""))
while message := receive():
    match message.get("method"):
        case "initialize":
            capabilities = {"mcpCapabilities": {"http": "ONLY_STDIO" not in os.environ}, "loadSession": loads_sessions}
            send(id=message["id"], result={"protocolVersion": 1, "agentCapabilities": capabilities})
        case "session/new":
            [server] = message["params"]["mcpServers"]
            if "command" in server:
                variables, pipe = {each["name"]: each["value"] for each in server["env"]}, subprocess.PIPE
                command = [server["command"], *server["args"]]
                bridge = subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True)
            send(id=message["id"], result={"sessionId": "one"})
        case "session/load":
            send(id=message["id"], error={"code": -32002, "message": "There is no such session."})
        case "session/prompt":
            turn, prompt = turn + 1, message["params"]["prompt"][0]["text"]
            exec(os.environ["SCRIPT"])
            send(id=message["id"], result={"stopReason": "end_turn"})
