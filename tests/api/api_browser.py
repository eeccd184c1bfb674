"""Uses the forms at `/docs`."""


def execute(page, operation, file=None, **parameters):
    """Sends an operation's form with only the required fields that it has filled in, and returns the response."""
    page.set_default_timeout(120_000)
    form = page.locator(f".opblock[id$='-{operation}']")
    form.locator(".opblock-summary-control").click()
    form.get_by_role("button", name="Try it out").click()
    for field in form.locator("tr[data-param-in='path']:has(input)").all():
        field.locator("input").fill(parameters[field.get_attribute("data-param-name")])
    if file:
        form.locator("input[type=file]").set_input_files(file)
    with page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
        form.get_by_role("button", name="Execute").click()
    form.locator(".opblock-summary-control").click()  # Open forms make the page slow.
    return sent.value
