"""Small documents of each format, made on the spot."""

import io

import docx
import openpyxl
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

HANDBOOK = """# Handbook
## Refunds
Tickets are refunded within 14 days.
```sh
# not a heading
```
## 停车
访客请把车停在地下二层。
""".encode()


def saved(save):
    data = io.BytesIO()
    save(data)
    return data.getvalue()


def pdf(*pages, password=None):
    def names(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer = PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), ContentStream(None, None)
        page[NameObject("/Resources")] = names(Font=names(F=font))
        stream.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner")
    return saved(writer.write)


def word(heading, text, rows):
    document = docx.Document()
    document.add_heading(heading, 1)
    document.add_paragraph(text)
    table = document.add_table(0, len(rows[0]))
    for row in rows:
        for cell, value in zip(table.add_row().cells, row, strict=True):
            cell.text = value
    return saved(document.save)


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return saved(book.save)
