"""Each service's documented rules for an incoming webhook, and the text that it would post."""

import json


class Service:
    def __init__(self):
        self.posted = []


class Slack(Service):
    """It needs `text`, and shows 40,000 characters of it."""

    path = "/services/T0/B0/s3cret"

    def __call__(self, body):
        if not (text := json.loads(body).get("text")):
            return 400
        self.posted.append(text[:40_000])
        return 200


class GoogleChat(Service):
    """It refuses unknown fields, and more than 32,000 bytes or 4,096 characters of text."""

    path = "/v1/spaces/AAAA/messages?key=k&token=s3cret"

    def __call__(self, body):
        message = json.loads(body)
        unknown = message.keys() - {"text", "cards", "cardsV2", "thread", "fallbackText"}
        if unknown or len(body) > 32_000 or not 0 < len(message.get("text", "")) <= 4096:
            return 400
        self.posted.append(message["text"])
        return 200


class TeamsWorkflows(Service):
    """It accepts anything, and then posts each Adaptive Card of up to 28 KB."""

    path = "/workflows/0a1b/triggers/manual/paths/invoke?api-version=2016-06-01&sig=s3cret"

    def __call__(self, body):
        message = json.loads(body)
        for attachment in (
            message.get("attachments", []) if message.get("type") == "message" else []
        ):
            card = attachment["content"]
            if (
                attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
                and card["type"] == "AdaptiveCard"
                and card["version"]
                and len(json.dumps(card)) <= 28_000
            ):
                self.posted += [block["text"] for block in card["body"] if block["wrap"]]
        return 202
