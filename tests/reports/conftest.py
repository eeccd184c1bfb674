import pytest


@pytest.fixture
def page(browser, server):
    """It fails the test on a script error, a breach of the policy or a message box."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.goto(server.url)
        yield page
    assert not faults
