"""The code behind the dashboard's pages, which are in `pages/` beside `app.py`.

`launch` starts the server, `library` holds its runs, and `shell` draws what surrounds a page.
`state` keeps a browser tab's settings in its URL, and `view` turns them into an evaluation. Pages
are built from `components` and `widgets`. Each other module serves one or two pages.
"""
