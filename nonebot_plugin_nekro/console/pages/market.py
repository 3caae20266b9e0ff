from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Request
from fastapi.responses import Response
from pydantic import BaseModel

from ...text import Phrase, storable
from ..market.service import Market, Shelf
from ..rendering import page
from ..web import Agent, Link, Problem

LINKS = [Link("agent", 64, "market", Phrase("Market", "市场"), "shop")]

api, pages = APIRouter(), APIRouter()


async def _market(request: Request, agent: Agent) -> Market:
    if not hasattr(request.app.state, "market"):
        request.app.state.market = Market(agent)
    market: Market = request.app.state.market
    return market


Service = Annotated[Market, Depends(_market)]


class Order(BaseModel):
    kind: Literal["plugin", "persona"]
    id: str
    pin: str
    replace: bool = False
    with_packages: bool = False


@api.get("/market/indexes")
async def list_indexes(market: Service) -> list[Shelf]:
    """With what each offers, as last fetched."""
    return await market.shelves()


@api.post("/market/indexes", status_code=204)
async def add_index(
    market: Service, address: Annotated[str, Body(embed=True, max_length=1000)]
) -> None:
    """The address of a JSON file, a git repository, or a folder on the bot's machine."""
    # Windows copies a path with quotes around it.
    if not (address := storable(address).strip().strip('"')):
        raise Problem("Give an address or a folder.", "请填写地址或文件夹。", field="address")
    await market.add(address)


@api.post("/market/indexes/{index_id}/refresh", status_code=204)
async def refresh_index(market: Service, index_id: str) -> None:
    await market.refresh(index_id)


@api.delete("/market/indexes/{index_id}", status_code=204)
async def remove_index(market: Service, index_id: str) -> None:
    """What was installed from it stays."""
    await market.remove(index_id)


@api.post("/market/indexes/{index_id}/install", status_code=204)
async def install_entry(market: Service, index_id: str, order: Order) -> None:
    """Install or update. A plugin runs with all of the bot's rights."""
    options = order.model_dump(include={"replace", "with_packages"})
    await market.install(index_id, order.kind, order.id, order.pin, **options)


@pages.get("/market")
async def market_page(request: Request, market: Service, show: str = "") -> Response:
    return page(request, "market", shelves=await list_indexes(market), show=show)
