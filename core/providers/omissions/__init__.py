"""Leaves out of a request the images and tools that its server will not take.

Every request carries the whole history and all the tools, so one item that a server rejects would
fail every later request too. The rules:

- The log keeps everything. An item is left out only of the requests to the model that rejects it.
- What the model's profile rules out is never sent. `fitting` applies those limits.
- After a refusal, `blame` finds the item or the limit, and the request is sent again without it.
- Blame is a guess until then. If the request is still bad without the item, the item comes back.
- Each round of blame leaves out more than the last, so sending again comes to an end.
- The model is told in the request itself. The person is told once the request has succeeded.
- Nothing is stored. A resumed session finds the same items again, in the same way.
"""
