"""The API's description, in OpenAPI 3.1."""

from typing import Any

from transformer.serving import fields

Schema = dict[str, Any]
_STRING, _NUMBER, _TRUTH = ({"type": kind} for kind in ("string", "integer", "boolean"))
_ERRORS = {
    "400": "A field is missing or wrong, a limit is exceeded, or the key is missing",
    "403": "The key is wrong",
    "404": "There is no such file",
    "408": "The request did not arrive in time",
    "429": "Too many requests are waiting",
}


def description(title: str = "transformer") -> Schema:
    text = {"type": "string", "minLength": 1, "maxLength": fields.MAX_CHARACTERS}
    languages = {
        "source": {**_STRING, "examples": ["en", "auto"]},
        "target": {**_STRING, "examples": ["de"]},
        "api_key": _STRING,
    }
    asked = {
        **languages,
        "format": {"type": "string", "enum": ["text", "html"]},
        "alternatives": {"type": "integer", "minimum": 0},
    }
    texts = {**_list(_STRING), "minItems": 1, "maxItems": fields.MAX_TEXTS}
    detection = _object({"confidence": _NUMBER, "language": _STRING})
    answer: Schema = {
        "translatedText": _STRING,
        "origin": {"type": "string", "enum": ["model", "memory", "copy"]},
        "warnings": _list(_STRING),
        "alternatives": _list(_STRING),
        "alternativeWarnings": _list(_list(_STRING)),
        "detectedLanguage": detection,
    }
    answers = [answer, {name: _list(schema) for name, schema in answer.items()}]
    language = {"code": _STRING, "name": _STRING}
    settings = {
        **dict.fromkeys(["charLimit", "frontendTimeout", "fileLimit"], _NUMBER),
        **dict.fromkeys(["apiKeys", "keyRequired", "suggestions", "filesTranslation"], _TRUTH),
        "supportedFilesFormat": _list(_STRING),
        "language": _object(dict.fromkeys(["source", "target"], _object(language))),
    }
    counts = dict.fromkeys(["memory", "model", "copied", "kept", "withheld"], _NUMBER)
    needed = "source", "target"
    paths = {
        "/translate": _post(
            "Translate a text, or a list of them; then each field of the answer is a list",
            {"anyOf": [_object(one, "translatedText", "origin", "warnings") for one in answers]},
            {
                "application/json": _object({"q": {"anyOf": [text, texts]}, **asked}, "q", *needed),
                "application/x-www-form-urlencoded": _object({"q": text, **asked}, "q", *needed),
            },
        ),
        "/detect": _post(
            "Tell which of the served languages a text is in",
            _list(detection),
            {
                kind: _object({"q": text, "api_key": _STRING}, "q")
                for kind in ("application/json", "application/x-www-form-urlencoded")
            },
        ),
        "/translate_file": _post(
            "Translate a file into the same format",
            _object(
                {
                    "translatedFileUrl": _STRING,
                    "account": _object(counts),
                    "warnings": _list(_STRING),
                }
            ),
            {
                "multipart/form-data": _object(
                    {"file": {"type": "string", "format": "binary"}, **languages}, "file", *needed
                )
            },
        ),
        "/download_file/{name}": {
            "parameters": [{"name": "name", "in": "path", "required": True, "schema": _STRING}],
            "get": _operation("Fetch a translated file", {}, "application/octet-stream", "404"),
        },
        "/languages": _get(
            "The languages", _list(_object({**language, "targets": _list(_STRING)}))
        ),
        "/frontend/settings": _get("The limits and the first direction", _object(settings)),
        "/health": _get("Whether the server is up", _object({"status": _STRING})),
    }
    info = {"title": title, "version": "1"}
    return {"openapi": "3.1.0", "info": info, "paths": paths}


def _get(summary: str, answer: Schema) -> Schema:
    return {"get": _operation(summary, answer, "application/json")}


def _post(summary: str, answer: Schema, bodies: dict[str, Schema]) -> Schema:
    content = {kind: {"schema": schema} for kind, schema in bodies.items()}
    operation = _operation(summary, answer, "application/json", "403", "408", "429")
    return {"post": {**operation, "requestBody": {"required": True, "content": content}}}


def _operation(summary: str, answer: Schema, kind: str, *errors: str) -> Schema:
    error = {"application/json": {"schema": _object({"error": _STRING})}}
    responses = {
        code: {"description": _ERRORS[code], "content": error} for code in ("400", *errors)
    }
    done = {"description": "Done", "content": {kind: {"schema": answer}}}
    return {"summary": summary, "responses": {"200": done, **responses}}


def _object(properties: dict[str, Any], *required: str) -> Schema:
    """Describe a JSON object. If no property is named as required, all are."""
    return {"type": "object", "properties": properties, "required": list(required or properties)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}
