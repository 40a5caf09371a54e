"""Short ways to make a report and to read its page."""

from html.parser import HTMLParser

from sdv_causal.reports import CausalQualityReport
from tests.metrics.worlds import describe


def generate(real, synthetic, metadata=None, **options):
    report = CausalQualityReport()
    report.generate(real, synthetic, metadata or describe(real), verbose=False, **options)
    return report


def get_scores(report):
    return report.get_properties().set_index('Property')['Score']


class Page(HTMLParser):
    """A saved page's tags, and its text outside scripts and styles."""

    def __init__(self, report, folder):
        super().__init__()
        self.tags, self.text = [], ''
        report.save_html(folder / 'report.html')
        self.source = (folder / 'report.html').read_text(encoding='utf-8')
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
