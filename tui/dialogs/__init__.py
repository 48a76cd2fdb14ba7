"""What opens over a session's screen.

- The engine's questions: `presenter.py` opens and closes their frame, `question.py`. `forms.py`,
  `server_forms.py` and `plan_review.py` give it the choices, and `bodies.py` what is asked.
  `typed_answers.py` keeps what is typed there. `quit.py` and `rewind.py` use the same frame.
- Lists to search: `picker.py` and `session_picker.py`. `setup.py` and `model_picker.py` are made of
  the pages of `pages.py`.
- `commit.py` and `pull_request.py` share `shipping.py`. `landing.py` and `help.py` stand alone.
"""
