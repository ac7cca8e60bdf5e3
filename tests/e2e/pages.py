"""Driving the page in a browser, as a reader would."""

import re

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

ROW_HEIGHT = 20
PATIENCE = 120
WIDE = (1400, 800)


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get("about:blank")
        browser.get(address)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def element(self, name):
        return self.browser.find_element("id", name)

    def text(self, name):
        return self.run("return document.getElementById(arguments[0]).textContent", name)

    def wait_until(self, condition):
        WebDriverWait(self.browser, PATIENCE, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        """Waits for the next frame, by which the page has seen any scrolling or resizing."""
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def pointer(self, name, across, down, actions=None):
        """Moves to a fraction of an element's width, and a number of pixels from its top."""
        left, top, width = self.run("const {left, top, width} = document.getElementById(arguments[0])"
                                    ".getBoundingClientRect(); return [left, top, width]", name)
        actions = actions or ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(left + across * width), round(top + down))
        return actions

    def move(self, row, across):
        return self.pointer("extent", across, (row + 0.5) * ROW_HEIGHT)

    def at(self, row, across):
        self.move(row, across).perform()
        return self.text("name"), self.text("numbers")

    def leave_graph(self):
        self.pointer("heading", 0, 0).perform()

    def zoomed(self):
        self.leave_graph()
        return self.text("name")

    def zoom(self, row, across):
        self.leave_graph()
        self.move(row, across).click().perform()

    def drag(self, start, end):
        self.pointer("strip", end, 20, self.pointer("strip", start, 20).click_and_hold()).release().perform()

    def pixel(self, name, across, down):
        self.settle()
        return self.run("const [canvas, x, y] = arguments;"
                        "return [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data]",
                        self.element(name), across, down)

    def colour(self, row, across):
        return self.pixel("graph", across, row * ROW_HEIGHT + 1)

    def press(self, *keys):
        """Types wherever the focus is."""
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def focus(self):
        return self.run("return document.activeElement.id || document.activeElement.textContent")

    def choose(self, group, label):
        self.element(group).find_element("xpath", f"button[text()='{label}']").click()

    def fill(self, name, text):
        self.element(name).send_keys(Keys.CONTROL + "a" + Keys.NULL + text)

    def search(self, query):
        """The query goes in all at once, as if it were pasted."""
        self.run("const field = document.getElementById('search'); field.focus(); field.select()")
        self.browser.execute_cdp_cmd("Input.insertText", {"text": query})
        self.wait_until(lambda: self.text("matched") != "Searching…")
        return self.text("matched")

    def rows(self, table="hottest"):
        """Each row's self, total and label."""
        return [tuple(row) for row in self.run(
            "return [...document.getElementById(arguments[0]).children].map("
            "row => [...row.querySelectorAll('b, small, span')].map(cell => cell.textContent))", table)]

    def click_row(self, label):
        self.element("hottest").find_element("xpath", f"button[span='{label}']").click()


def percentage(text):
    return float(re.search(r"([\d.]+)%", text)[1])
