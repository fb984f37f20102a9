"""A `Service` behind a Foundry address. No request leaves the process, and the credential is a stand-in."""

from dataclasses import replace

import httpx

ENDPOINT = "https://account.services.ai.azure.com/api/projects/test"


class Credential:
    lifetime = 3600

    def __init__(self, service):
        self.service, self.scopes = service, []

    def get_token(self, *scopes):
        from azure.core.credentials import AccessToken

        self.scopes += scopes
        return AccessToken(f"token-{len(self.scopes)}", int(self.service.time + self.lifetime))


def as_foundry(folder, service):
    origins = {
        "https://account.services.ai.azure.com": "http://127.0.0.1:9",
        "https://storage.invalid": "http://localhost:9",
    }

    def translate(request, forward):
        url = str(request.url)
        content = request.content
        for public, local in origins.items():
            url, content = url.replace(public, local), content.replace(public.encode(), local.encode())
        headers = {key: value for key, value in request.headers.items() if key not in ("host", "content-length")}
        response = forward(httpx.Request(request.method, url, headers=headers, content=content))
        content = response.content
        for public, local in origins.items():
            content = content.replace(local.encode(), public.encode())
        headers = {key: value for key, value in response.headers.items() if key != "content-length" or not content}
        return httpx.Response(response.status_code, headers=headers, content=content)

    service.middleware.append(translate)
    credential = Credential(service)
    folder.endpoint, folder.wiring = ENDPOINT, replace(service.wiring, credential=credential)
    return credential
