"""Steps that the tests of the page share."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def choose_file(page, text, name="table.csv"):
    page.set_input_files(
        "#file",
        {"name": name, "mimeType": "text/csv", "buffer": text if isinstance(text, bytes) else text.encode()},
    )
    expect(page.locator("#data-status")).to_contain_text(f"{name}: ")


def choose_model(page, name):
    page.get_by_text("Models, metric and repeats").click()
    page.get_by_label(name, exact=True).check()


def report(page):
    expect(page.locator("#run-status")).to_have_text("Done.")
    return page.frame_locator("#report")


def uploads(client, name):
    return [
        each["id"]
        for each in client.get("/v1/datasets?page_size=1000").json()["items"]
        if each["name"] == name
    ]
