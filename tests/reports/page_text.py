"""Awkward names for the reports' tests, and ways to read a page."""

COLUMN = "<script>alert(1)</script>"
CATEGORY = "<img src=//example.invalid/x> $a^$"
LONG_NAME = "debt_service_as_a_share_of_verified_household_income_" * 3


def show(page, path):
    """Open the page, which must be quiet, self-contained and no wider than the window."""
    page.goto(path.as_uri())
    assert page.locator("script, img, iframe, link[rel=stylesheet]").count() == 0
    assert page.console_errors == page.outside_requests == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    text = page.inner_text("main")
    assert not {"nan", "None", "inf", "nan%"} & set(text.split())
    return text


def cut_off_tables(page):
    """The first header of each table that is wider than its place. A matrix may scroll."""
    return page.locator(".scroll:not(:has(.matrix))").evaluate_all(
        "all => all.filter(one => one.scrollWidth > one.clientWidth + 1)"
        ".map(one => one.querySelector('th').textContent)"
    )


def rows_of(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def table_after(page, heading):
    return page.locator(f"xpath=//*[@id='{heading}']/following::table[1]")
