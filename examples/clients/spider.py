"""Crawls a site into a topic: scrapy runspider spider.py -a site=URL -s BROKER=... -s TOPIC=..."""

from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import urlsplit

from publish import Publisher
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor


class SangamPipeline(Publisher):
    """For any spider whose items have `url` and `html`."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings["BROKER"], crawler.settings["TOPIC"])

    def process_item(self, item: dict[str, str]) -> dict[str, str]:
        self.publish(item["url"], item["html"])
        return item

    def close_spider(self) -> None:
        self.close()


class Site(Spider):
    name = "site"
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES": {SangamPipeline: 900},
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }

    def __init__(self, site: str, **options: Any) -> None:
        super().__init__(start_urls=[site], **options)
        self.links = LinkExtractor(allow_domains=urlsplit(site).netloc)

    def parse(self, response: Response, **_: Any) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "html": response.text}
            yield from response.follow_all(self.links.extract_links(response))
