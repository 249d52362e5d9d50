"""The page's entry point, also for a Hugging Face Space."""

from ui.launch import main

if __name__ == "__main__":
    main()
